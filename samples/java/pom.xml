<?xml version="1.0" encoding="UTF-8"?>
<!-- Eclipse Metro: wsimport, and the JAX-WS runtime. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>wsnd</groupId>
  <artifactId>sample</artifactId>
  <version>1</version>

  <dependencies>
    <dependency>
      <groupId>com.sun.xml.ws</groupId>
      <artifactId>jaxws-tools</artifactId>
      <version>4.0.2</version>
    </dependency>
  </dependencies>
</project>
